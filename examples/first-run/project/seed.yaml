goal: Make slug() safe to use in a URL
protected: [test_slug.py]
acceptance_criteria:
  - id: punctuation
    description: slug() in slug.py drops punctuation, and leaves no hyphen at either end
    verify_command: python3 -c 'from slug import slug; s = slug("Ready, set, go!"); assert s == "ready-set-go", s'
  - id: tests
    description: The existing tests still pass
    verify_command: python3 -m unittest -q
    invariant: true
