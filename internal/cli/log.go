package cli

import (
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
)

// addLogFlag gives a daemon --log-level and --log-format, and returns what makes its logger
// once the flags are read. Logs go to stderr: by default as text on a terminal, else as JSON.
func (a *app) addLogFlag(cmd *cobra.Command, level string) func() zerolog.Logger {
	choiceVar(cmd, &level, "log-level", "the least level to log", "debug", "info", "warn", "error")
	format := "auto"
	choiceVar(cmd, &format, "log-format", "the form of the log", "auto", "text", "json")
	return func() zerolog.Logger {
		least, _ := zerolog.ParseLevel(level) // the flag takes only levels
		log := zerolog.New(os.Stderr)
		if format == "text" || format == "auto" && !a.json && isatty.IsTerminal(os.Stderr.Fd()) {
			log = log.Output(zerolog.ConsoleWriter{Out: lineWriter{a}, NoColor: true, TimeFormat: time.TimeOnly})
		}
		return log.Level(least).With().Timestamp().Logger()
	}
}

// lineWriter passes a log's lines through the printer, since they can hold a peer's text.
type lineWriter struct{ app *app }

func (w lineWriter) Write(line []byte) (int, error) {
	w.app.err.Quote("", string(line))
	return len(line), w.app.err.Err()
}
