- id: aporia-check
  name: aporia check
  description: Check the names and units of Aporia models, and of contracts in Python and C files.
  entry: aporia check
  language: python
  files: '(?i)\.(ap|py|c|h)$'
  require_serial: true

- id: aporia-fmt
  name: aporia fmt
  description: Format Aporia models.
  entry: aporia fmt
  language: python
  files: '(?i)\.ap$'
  require_serial: true

- id: aporia-run
  name: aporia run
  description: Search each changed Aporia model, and each Python or C function with a contract, for inputs that break it.
  entry: aporia run --only-contracts
  language: python
  files: '(?i)\.(ap|py|c|h)$'
  require_serial: true
