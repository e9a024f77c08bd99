"""Find secrets and personal data, and mask them before anything is written.

    redactor            masks the secrets in an exchange; start here
    cleaner, scan       the same with personal data, for `wiretape redact` and `wiretape scan`
    cleaned_copy        writes the file of `wiretape redact`
    shapes              the table of key formats; add a new kind of key here
    names               which names of fields, headers and variables hold a secret
    fields              finds the value that follows such a name, in text of any format
    groups              does the same in a map of secrets, such as `api_keys: {serper: …}`
    documents           finds a secret by the structure around it, with these:
      snippets            strips escapes, line numbers and colours from a text
      trees, tables       read JSON and YAML, and tables, out of it
      records             the rules: a label beside a value, a heading, the kind of document
      sentences           "the password is …"
    cookies             tells a setting from a session
    choices             tells a value that says which thing is meant, such as a routing key
    literals, values    tell a secret from code, a placeholder or a word
    patterns, personal  the user's own patterns; e-mail addresses, cards and home folders
    secrets, stand_ins  the secrets seen so far, and what is written in their place
    late_secrets        masks a secret in a segment that was written before it was known
    authorship          keeps a word that the model made up
    logprobs            the second copy of a reply's text, in its log probabilities

It may import `cassette`, `wire`, `providers` and the modules directly in `traffic`.
"""
