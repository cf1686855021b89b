package mask_test

import (
	"testing"

	"github.com/muster/muster/internal/secret/mask"
)

func TestSecretsAreMaskedWholeAndWhereTheTextWasCut(t *testing.T) {
	secrets := mask.New("true", "1234567", "password", "password-and-more", "0123456789abcdef\n", "first line\nsecond line")
	const roomy, full = 1000, 0
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{
		{"true 1234567", roomy, "true 1234567"},
		{"a password, password", roomy, "a [masked], [masked]"},
		{"password-and-more!", roomy, "[masked]!"},
		{"key=0123456789abcdef", roomy, "key=[masked]"},
		{"<first line\nsecond line>", roomy, "<[masked]>"},
		{"6789abcdef and 012345678", roomy, "6789abcdef and 012345678"},
		{"6789abcdef and 012345678", full, "[masked] and [masked]"},
		{"abcdef and 0123", full, "abcdef and 0123"},
	} {
		if got := secrets.In(c.text, c.limit); got != c.want {
			t.Errorf("%q within %d bytes: got %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}
