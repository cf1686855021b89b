package harness

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/text/textfile"
)

// Dialects of env files disagree on $, \ and #, and each library silently picks one. That
// cuts a secret such as pa$SWORD short. So nothing is expanded here, and what would be elsewhere is refused.
var (
	envEntry = regexp.MustCompile(`\A[ \t]*(?:#.*|(?:(?:export|set)[ \t]+)?([A-Za-z_][\w.]*)[ \t]*=` +
		`([ \t]*'[^']*'|[ \t]*"[^"]*"|.*?)(?:[ \t]+#.*)?)?[ \t]*(?:\n|\z)`)
	expansion = regexp.MustCompile(`\$[A-Za-z_{(]`)
)

func readEnvFile(path string) (Env, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8", path)
	}
	env, err := parseEnv(text)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return env, nil
}

// parseEnv quotes nothing in its errors, as any part of a line may be a secret.
func parseEnv(text string) (Env, error) {
	env := Env{}
	for line, rest := 1, strings.ReplaceAll(text, "\r", "\n"); rest != ""; {
		entry := envEntry.FindStringSubmatch(rest)
		if entry == nil {
			return nil, fmt.Errorf("line %d is not NAME=VALUE, with a name of letters, digits and underscores", line)
		}
		if name := entry[1]; name != "" {
			value, problem := envValue(strings.TrimSpace(entry[2]))
			if problem != "" {
				return nil, fmt.Errorf("line %d %s", line, problem)
			}
			env[name] = value
		}
		line, rest = line+strings.Count(entry[0], "\n"), rest[len(entry[0]):]
	}
	return env, nil
}

func envValue(typed string) (value, problem string) {
	quote, _ := utf8.DecodeRuneInString(typed)
	switch quote {
	case '“', '‘', '„':
		return "", "has a curly quote: use ' in its place"
	case '\'', '"':
		var after string
		var closed bool
		if typed, after, closed = strings.Cut(typed[1:], string(quote)); !closed || after != "" {
			return "", "has an open quote, or text after the closing one"
		}
	}
	if quote != '\'' && expansion.MatchString(typed) || quote == '"' && strings.Contains(typed, `\`) {
		return "", `has a $ or \, and nothing is expanded: put the value in single quotes, which may span lines`
	}
	return typed, ""
}
