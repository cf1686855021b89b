package api

// BackupMediaType is that of the reply to GET /v1/backup.
const BackupMediaType = "application/vnd.muster.backup+gzip"
