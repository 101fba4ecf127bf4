package display

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Style is how text looks on a terminal, as the parameters of an SGR sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Cell is text in one style. The text may be anybody's: it is cleaned when it is printed.
type Cell struct {
	Text  string
	Style Style
}

// Of gives text in the style.
func (s Style) Of(text string) Cell { return Cell{Text: text, Style: s} }

// Screen is where lines and tables go.
type Screen struct {
	io.Writer
	Terminal bool
	Colour   bool
	Height   int // zero unless it is a terminal
}

// NewScreen uses colour if w is a terminal, unless NO_COLOR or TERM says not to.
func NewScreen(w io.Writer) Screen {
	s := Screen{Writer: w}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		s.Terminal, s.Colour = true, os.Getenv("NO_COLOR") == ""
		_, s.Height, _ = term.GetSize(int(f.Fd()))
	}
	return s
}

func (s Screen) paint(line *strings.Builder, c Cell) {
	if s.Colour && c.Style != Plain && c.Text != "" {
		line.WriteString("\x1b[" + string(c.Style) + "m" + c.Text + "\x1b[0m")
	} else {
		line.WriteString(c.Text)
	}
}

// Text gives cells one after another.
func (s Screen) Text(cells ...Cell) string {
	var line strings.Builder
	for _, c := range cells {
		s.paint(&line, c.Style.Of(Clean(c.Text)))
	}
	return line.String()
}

// Line prints cells one after another, and ends the line.
func (s Screen) Line(cells ...Cell) { fmt.Fprint(s, s.Text(cells...)+"\n") }

// Sequences that a terminal obeys.
const (
	home       = "\x1b[H"
	clearLine  = "\x1b[K"
	clearBelow = "\x1b[J"
	noWrap     = "\x1b[?7l"
	wrap       = "\x1b[?7h"
)

// Overwrite replaces the line that a terminal's cursor is on. Elsewhere it does nothing.
func (s Screen) Overwrite(cells ...Cell) {
	if s.Terminal {
		fmt.Fprint(s, "\r"+noWrap+s.Text(cells...)+clearLine+wrap)
	}
}

// Frame replaces all that a terminal shows by as many of text's lines as fit. Elsewhere it prints text and an empty line.
func (s Screen) Frame(text string) {
	if !s.Terminal {
		fmt.Fprint(s, text+"\n")
		return
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if room := s.Height - 2; room > 0 && len(lines) > room+1 {
		lines = append(lines[:room], s.Text(Dim.Of("and "+Count(len(lines)-room, "more line"))))
	}
	fmt.Fprint(s, home+noWrap+strings.Join(lines, clearLine+"\n")+clearLine+"\n"+clearBelow+wrap)
}

// Table prints rows in aligned columns, under headings if there are any. It
// leaves out a column that is empty in every row, and shows other gaps as "-".
func (s Screen) Table(headings []string, rows [][]Cell) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i].Text = Clean(row[i].Text)
			widths[i] = max(widths[i], runewidth.StringWidth(row[i].Text))
		}
	}
	var text strings.Builder
	if headings != nil {
		row := make([]Cell, len(headings))
		for i, heading := range headings {
			if row[i] = Dim.Of(heading); widths[i] > 0 {
				widths[i] = max(widths[i], len(heading))
			}
		}
		s.row(&text, row, widths)
	}
	for _, row := range rows {
		s.row(&text, row, widths)
	}
	fmt.Fprint(s, text.String())
}

func (s Screen) row(text *strings.Builder, row []Cell, widths []int) {
	const gap = 2
	for len(row) > 0 && row[len(row)-1].Text == "" {
		row = row[:len(row)-1]
	}
	padding := 0
	for i, c := range row {
		if widths[i] == 0 {
			continue
		}
		if c.Text == "" {
			c = Dim.Of("-")
		}
		text.WriteString(strings.Repeat(" ", padding))
		s.paint(text, c)
		padding = widths[i] - runewidth.StringWidth(c.Text) + gap
	}
	text.WriteByte('\n')
}
