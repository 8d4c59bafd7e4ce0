"""The whole job: settings in, report out."""
