users:
  61001: [support, loader]
  61002: [support]
filters:
  redact: {run: [redact], allow: support}        # a relative path starts at the policy's folder
  gzip: {run: [/usr/bin/gzip, --no-name], allow: ""}
  measure: {run: [measure], allow: loader}
tables:
  "*.csv": {label: support}
uploads:
  "inbox/*.csv": {allow: loader, query: "cols=!card&filter=redact&filter=measure", max_size: 10MiB}
