- id: aporia-check
  name: aporia check
  description: Check the names and units of Aporia models.
  entry: aporia check
  language: python
  files: '(?i)\.ap$'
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
  description: Search each changed Aporia model for inputs that break it.
  entry: aporia run
  language: python
  files: '(?i)\.ap$'
  require_serial: true
