package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// NoBreakSpace explains a character that looks like the space after a colon, and is not.
const NoBreakSpace = "there is a no-break space (U+00A0) near here, as in text copied from a web page; type an ordinary space"

// SyntaxError is where a file stops being YAML. Its message gives the cause and
// the mend, and quotes nothing of the file, which may hold credentials.
type SyntaxError struct {
	Line, Column int // from 1, in characters
	Message      string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

// explain rewrites an error of the library's.
func explain(err error, text []byte) *SyntaxError {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &SyntaxError{1, 1, "the file is not valid YAML"}
	}
	if fault.Stage == yaml.ReaderStage {
		before := text[:min(max(fault.Mark.Index, 0), len(text))]
		column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
		return &SyntaxError{bytes.Count(before, []byte("\n")) + 1, column, fault.Message + "; save the file as plain text in UTF-8"}
	}

	e := &SyntaxError{Line: max(fault.Mark.Line, 1), Column: max(fault.Mark.Column, 1)}
	inBrackets := strings.Contains(fault.ContextMsg, "flow")
	// The scanner notices an open quote only far beyond it.
	if (fault.Stage == yaml.ScannerStage || inBrackets) && fault.ContextMark.Line > 0 &&
		fault.ContextMark.Line != e.Line && !strings.Contains(fault.Message, "tab") {
		e.Line, e.Column = fault.ContextMark.Line, fault.ContextMark.Column
	}
	line := lineOf(text, e.Line)
	key, rest, isPair := strings.Cut(line, ": ")
	rest = strings.TrimLeft(rest, " \t")
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	cause := "not valid YAML: " + fault.Message
	switch {
	case strings.Contains(indent, "\t") && !inBrackets:
		e.Message = "the line is indented with a tab; use spaces"
	case strings.Contains(line, ":\u00a0"), strings.Contains(lineOf(text, e.Line-1), ":\u00a0"), strings.HasPrefix(line, "\u00a0"):
		e.Message = NoBreakSpace
	case strings.HasPrefix(line, "```"):
		e.Message = "this line is Markdown, not YAML; remove it"
	case strings.HasPrefix(line, "//"), strings.HasPrefix(lineOf(text, e.Line-1), "//"):
		e.Message = "a line near here begins with //, which is no comment in YAML or JSON; remove it"
	case fault.Stage == yaml.ComposerStage:
		// The library's message would quote the text.
		e.Message = "a value that begins with * must name an earlier &anchor, with no --- between them; if it is text, put it in quotes"
	case isPair && strings.IndexAny(rest, "*@`%&!") == 0:
		e.Column = utf8.RuneCountInString(line[:len(line)-len(rest)]) + 1
		e.Message = "YAML gives a meaning to the first character of this value; put it in quotes"
		if strings.TrimSpace(key) == "schedule" {
			e.Message = `YAML cannot read a schedule that begins with * or @; put it in quotes, as in schedule: "*/5 * * * *"`
		}
	case strings.Contains(fault.Message, "escape"), strings.Contains(fault.Message, "hexadecimal"):
		e.Message = `in double quotes a backslash begins an escape; use single quotes, or write \\`
	case strings.Contains(fault.ContextMsg, "quoted scalar"):
		e.Message = "this quote is never closed; close it"
	case inBrackets:
		e.Message = cause + "; close the bracket, and put quotes around an item that holds punctuation"
	case isPair && (strings.IndexAny(rest, `"'[{|>-?`) == 0 || strings.Contains(strings.TrimSpace(rest)+" ", ": ")):
		e.Message = cause + "; put the whole value in quotes, or write | and put it on the next line, indented"
	default:
		e.Message = cause + "; check the indentation, and that each key ends in a colon and a space"
	}
	return e
}

func lineOf(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}
