from support.runs import HONEST, numbered, statuses


def test_a_run_needs_temporals_library_only_if_a_server_is_named(bench, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['temporalio'] = None")
    bench.ooo.true_start = True
    bench.ooo.env["PYTHONPATH"] = str(tmp_path)
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    for command in (("worker",), ("run", bench.seed_file)):
        said = bench.ooo(*command, "--temporal", "127.0.0.1:1", code=1).err
        assert 'pip install "ouroboros-os[temporal]"' in said
    assert statuses(bench.run()) == ["passed"]
