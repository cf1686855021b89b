package natsd

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/rs/zerolog"
)

// storageFailure matches what NATS logs when a stream, or all of JetStream,
// stops writing for good. It has no callback for that, and a publisher sees only
// a timeout. TestWriteErrorIsReported holds the wording to the NATS in go.mod.
var storageFailure = regexp.MustCompile(`(?i)critical write error|will be disabled|disabling JetStream`)

// logger passes NATS's log to zerolog, and its fatal errors to fail.
type logger struct {
	log  zerolog.Logger
	fail context.CancelCauseFunc
}

// Noticef logs at debug level: notices are banners and progress that an operator of muster does not need.
func (l *logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l *logger) Debugf(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l *logger) Tracef(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l *logger) Warnf(format string, v ...any)   { l.problem(l.log.Warn(), format, v) }
func (l *logger) Errorf(format string, v ...any)  { l.problem(l.log.Error(), format, v) }

func (l *logger) Fatalf(format string, v ...any) { l.fail(fmt.Errorf(format, v...)) }

func (l *logger) problem(entry *zerolog.Event, format string, v []any) {
	message := fmt.Sprintf(format, v...)
	entry.Msg(message)
	// The format is matched and not the message, which can quote a client's text.
	if storageFailure.MatchString(format) {
		l.fail(errors.New(message))
	}
}
