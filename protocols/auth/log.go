package auth

import "log/slog"

// LogRefusal notes an HTTP request whose login or token was refused. A token has no user.
func LogRefusal(logger *slog.Logger, remote, user string, cause error) {
	const longestName = 256
	logger.Warn("refused an HTTP login", "remote", remote, "user", user[:min(len(user), longestName)], "error", cause)
}
