package display

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// Clean makes other people's text safe within one line on a terminal: no
// character in it can move the cursor, change colours or reverse what follows.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) && unicode.IsControl(r) {
			return ' '
		}
		return harmless(r)
	}, text)
}

// CleanStream is Clean for a command's output, which keeps its lines and tabs. Close flushes it.
func CleanStream(w io.Writer) io.WriteCloser {
	return transform.NewWriter(w, runes.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || r == '\r' {
			return r
		}
		return harmless(r)
	}))
}

func harmless(r rune) rune {
	const controlPictures = '␀'
	switch {
	case r < ' ':
		return controlPictures + r
	case r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)):
		return unicode.ReplacementChar
	}
	return r
}
