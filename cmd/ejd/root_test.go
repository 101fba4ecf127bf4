package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestExitStatuses(t *testing.T) {
	for _, test := range []struct {
		returned error
		status   int
		printed  string
	}{
		{nil, 0, ""},
		{errors.New("no such job"), 1, "ejd: no such job\n"},
		{fmt.Errorf("--at: %w", usageError(errors.New("no time"))), 2, "ejd: --at: no time\nRun 'ejd sub --help' for usage.\n"},
		{exitCode(75), 75, ""},
	} {
		var stderr strings.Builder
		root := newRootCommand()
		root.SetErr(&stderr)
		root.AddCommand(&cobra.Command{Use: "sub", RunE: func(*cobra.Command, []string) error { return test.returned }})
		if status := execute(root, []string{"sub"}); status != test.status || stderr.String() != test.printed {
			t.Errorf("%v: exit status %d, printed %q", test.returned, status, stderr.String())
		}
	}
}
