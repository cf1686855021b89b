package mask_test

import (
	"strings"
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
		{"key= 01234\n56789abcdef \nnext", roomy, "key= [masked] \nnext"},
		{"│ é 0123456789 │\n│ abcdef é │", roomy, "│ é [masked] é │"},
		{"<first\r\nline\r\nsecond line>", roomy, "<[masked]>"},
		{"pass\nport", roomy, "pass\nport"},
		{"6789abcdef and 012345678", roomy, "6789abcdef and 012345678"},
		{"6789abcdef and 012345678", full, "[masked] and [masked]"},
		{"abcdef and 0123", full, "abcdef and 0123"},
	} {
		if got := secrets.In(c.text, c.limit); got != c.want {
			t.Errorf("%q within %d bytes: got %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}

func FuzzAWrappedSecretIsMaskedAndTheTextNeverGrows(f *testing.F) {
	f.Add("é before ", "\n│ after", uint8(5))
	f.Fuzz(func(t *testing.T, before, after string, wrapAt uint8) {
		const secret = "0123456789abcdef"
		at := int(wrapAt) % len(secret)
		text := strings.ToValidUTF8(before+secret[:at]+"\n"+secret[at:]+after, "?")
		got := mask.New(secret).In(text, 2*len(text))
		if len(got) > len(text) || strings.Contains(strings.ReplaceAll(got, "\n", ""), secret) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
