package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

func stdout(cmd *cobra.Command) display.Screen { return display.NewScreen(cmd.OutOrStdout()) }

func stderr(cmd *cobra.Command) display.Screen { return display.NewScreen(cmd.ErrOrStderr()) }

func warn(cmd *cobra.Command, format string, args ...any) {
	stderr(cmd).Line(display.Yellow.Of("ejd: " + fmt.Sprintf(format, args...)))
}

func warnOfAbsent(cmd *cobra.Command, absent []cluster.Absence) {
	for _, a := range absent {
		if a.Agent == "" {
			warn(cmd, "runs on other agents may be missing: %s", a.Reason)
		} else {
			warn(cmd, "runs on %s are missing: %s", a.Agent, a.Reason)
		}
	}
}

// draft gives what draw would print on screen. Written in one piece, it has one error to check.
func draft(screen display.Screen, draw func(display.Screen)) []byte {
	var text bytes.Buffer
	screen.Writer = &text
	draw(screen)
	return text.Bytes()
}

func printAsJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printIndented is printAsJSON for what is JSON already.
func printIndented(w io.Writer, data []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, data, "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(w)
	return err
}
