#!/bin/sh
# Stands in for a coding agent in docs/walkthrough.md. The prompt arrives on stdin.
# Its first answer leaves a hyphen at the end. It fixes that once the prompt shows the failure.
prompt=$(cat)
if echo "$prompt" | grep -q 'add a docstring'; then
    awk '{ print } /^def / { print "    \"\"\"The title as a part of a URL.\"\"\"" }' slug.py > new.py
    mv new.py slug.py
    echo "slug() drops punctuation." > NEWS
    exit
fi
if echo "$prompt" | grep -q 'ready-set-go-'; then ending='.strip("-")'; else ending=''; fi

cat > slug.py <<END
import re


def slug(title):
    return re.sub(r"[^a-z0-9]+", "-", title.lower())$ending
END
echo "Done. It works now."
