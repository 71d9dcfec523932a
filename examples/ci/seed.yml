# Holds a pull request to its Seed, with no model and no secret. Copy it to .github/workflows/.
# docs/shipping.md explains what it trusts.
name: Seed

# Not pull_request_target, which would give the pull request's code your secrets.
on: pull_request

permissions:
  contents: read

jobs:
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
        # The project's folder, if that is not the repository's root.
        working-directory: .
    steps:
      # HEAD is the pull request merged into its base, so HEAD^1 is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Install Ouroboros
        env:
          # A repository variable, with anything that pip takes: git+https://HOST/PATH@COMMIT
          SOURCE: ${{ vars.OUROBOROS_SOURCE }}
        run: |
          python3 -m venv "$RUNNER_TEMP/ouroboros"
          "$RUNNER_TEMP/ouroboros/bin/pip" install --quiet "${SOURCE:?Set OUROBOROS_SOURCE}"

      # Set up your project's toolchain here, as your other workflows do.

      - name: Find the Seeds
        run: |
          {
            git -c core.quotePath=false diff --name-only --no-renames --relative HEAD^1 HEAD -- \
              '.ouroboros/seeds/*.yaml' '.ouroboros/seeds/*.yml' '.ouroboros/seeds/*.json'
            git log --format='%(trailers:key=Ouroboros-Seed,valueonly)' HEAD^1..HEAD
          } | sed '/^$/d' | sort -u > "$RUNNER_TEMP/seeds"
          if [ ! -s "$RUNNER_TEMP/seeds" ]; then
            echo 'No Seed: add one under `.ouroboros/seeds/`, or name one in an' \
              '`Ouroboros-Seed:` trailer.' | tee -a "$GITHUB_STEP_SUMMARY"
            exit 1
          fi

      - name: Hold the pull request to them
        run: |
          status=0
          while IFS= read -r path <&3; do
            seed="$RUNNER_TEMP/seed.${path##*.}" report="$RUNNER_TEMP/report.md"
            rm -f "$report"
            if git cat-file blob "HEAD^1:./$path" > "$seed" 2> /dev/null; then
              heading="A Seed of the base" distrust=
            else
              # Its author wrote the work too, so it cannot allow changes to tests or rules.
              git cat-file blob "HEAD:./$path" > "$seed"
              heading="A new Seed: review its checks" distrust=--ignore-may-change
            fi
            "$RUNNER_TEMP/ouroboros/bin/ooo" evaluate "$seed" --base HEAD^1 --no-qa --yes \
              $distrust --format markdown --output "$report" || status=1
            {
              printf '## %s\n\n' "$heading"
              cat "$report" 2> /dev/null || echo "It could not be evaluated. See the log."
              echo
            } >> "$GITHUB_STEP_SUMMARY"
          done 3< "$RUNNER_TEMP/seeds"
          exit $status
