# Source files. Only mojibake, secrets and addresses in them are edited.
# The limits on lines, symbols and encoded data are those of The Stack (Kocetkov et al., 2022) and its second version.
# Departures:
# - One set of limits for all programming languages, but prose files have none on their lines. Blank lines are left out
#   of the mean length.
# - Generated files are known by a comment at their top. Lock files, vendored code and bundles are known by their paths.
# - Near-duplicates are dropped at 0.8, not 0.7, and so are forks, where documents name their repository.
# - Patterns find personal data, not a model. No licence filter is on: see `licences`.
# - Addresses at example domains (RFC 2606) and well-known name servers stay, as the name servers do in StarCoder's.
source_code: true
repair: true  # mojibake, with ftfy
rules:
  min_words: 1
  max_generated_notices: 0
  max_line_length: 1000
  max_mean_line_length: 100
  min_alphanumeric_chars: 0.25
  max_encoded_chars: 0.5
dedup:
  exact: true
  near: {threshold: 0.8, symbols: true}
  repositories: true
  scope: source
pii:
  kinds: [email, ip, secret]
  examples: false
