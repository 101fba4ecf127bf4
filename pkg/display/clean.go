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

// Stream takes a command's output. A terminal gets it cleaned, with its lines
// and tabs kept, and anything else gets it as it is. Close flushes it.
func (s Screen) Stream() io.WriteCloser {
	if !s.Terminal {
		return transform.NewWriter(s, transform.Nop)
	}
	return transform.NewWriter(s, runes.Map(func(r rune) rune {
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
