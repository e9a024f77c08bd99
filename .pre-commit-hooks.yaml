- id: wiretape-scan
  name: wiretape scan
  description: Look for credentials and personal data in wiretape cassettes.
  entry: wiretape scan
  language: python
  files: (^|/)cassettes/.*\.jsonl$
