package job

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

const noBreakSpace = "there is a no-break space (U+00A0) near here, as in text copied from a web page; type an ordinary space"

// explainSyntax turns the YAML library's error into a place, a cause and a mend.
func explainSyntax(err error, text []byte) (*yaml.Node, string) {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &yaml.Node{Line: 1, Column: 1}, "the file is not valid YAML"
	}
	if fault.Stage == yaml.ReaderStage {
		before := text[:min(max(fault.Mark.Index, 0), len(text))]
		column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
		return &yaml.Node{Line: bytes.Count(before, []byte("\n")) + 1, Column: column},
			fault.Message + "; save the file as plain text in UTF-8"
	}

	at := &yaml.Node{Line: max(fault.Mark.Line, 1), Column: max(fault.Mark.Column, 1)}
	// The scanner notices an open quote only far beyond it.
	if (fault.Stage == yaml.ScannerStage || strings.Contains(fault.ContextMsg, "flow")) && fault.ContextMark.Line > 0 &&
		fault.ContextMark.Line != at.Line && !strings.Contains(fault.Message, "tab") {
		at.Line, at.Column = fault.ContextMark.Line, fault.ContextMark.Column
	}
	line := lineOf(text, at.Line)
	key, rest, isPair := strings.Cut(line, ": ")
	rest = strings.TrimLeft(rest, " \t")
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	cause := "not valid YAML: " + fault.Message
	switch {
	case strings.Contains(indent, "\t"):
		return at, "the line is indented with a tab; use spaces"
	case strings.Contains(line, ":\u00a0"), strings.Contains(lineOf(text, at.Line-1), ":\u00a0"), strings.HasPrefix(line, "\u00a0"):
		return at, noBreakSpace
	case strings.HasPrefix(line, "```"):
		return at, "this line is Markdown, not YAML; remove it"
	case fault.Stage == yaml.ComposerStage:
		// The library's message would quote the text.
		return at, "a value that begins with * must name an earlier &anchor of the same job; if it is text, put it in quotes"
	case isPair && strings.IndexAny(rest, "*@`%&!") == 0:
		at.Column = utf8.RuneCountInString(line[:len(line)-len(rest)]) + 1
		if strings.TrimSpace(key) == "schedule" {
			return at, `YAML cannot read a schedule that begins with * or @; put it in quotes, as in schedule: "*/5 * * * *"`
		}
		return at, "YAML gives a meaning to the first character of this value; put it in quotes"
	case strings.Contains(fault.Message, "escape"), strings.Contains(fault.Message, "hexadecimal"):
		return at, `in double quotes a backslash begins an escape; use single quotes, or write \\`
	case strings.Contains(fault.ContextMsg, "quoted scalar"):
		return at, "this quote is never closed; close it"
	case strings.Contains(fault.ContextMsg, "flow"):
		return at, cause + "; close the bracket, and put quotes around an item that holds punctuation"
	case isPair && (strings.IndexAny(rest, `"'[{|>-?`) == 0 || strings.Contains(strings.TrimSpace(rest)+" ", ": ")):
		return at, cause + "; put the whole value in quotes, or write | and put it on the next line, indented"
	}
	return at, cause + "; check the indentation, and that each key ends in a colon and a space"
}

func lineOf(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}
