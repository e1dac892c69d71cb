"""The process that runs the embedded model. Nothing else imports the `local` extra."""
