package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLinkerCanDropUnusedMethods(t *testing.T) {
	t.Parallel()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -dumpdep", "-o", filepath.Join(t.TempDir(), "ejd"), ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	dump := string(output)
	if err != nil || !strings.Contains(dump, " -> main.main\n") {
		t.Fatalf("the linker did not list what it keeps: %v\n%.2000s", err, dump)
	}
	// Each line is "A -> B": B is kept because of A. Only the first such B is a cause, and the others follow from it.
	for line := range strings.Lines(dump) {
		if strings.Contains(line, "<ReflectMethod>") {
			t.Fatalf(`the program can reach a look-up of methods by reflection:
	%s
The linker must then keep every exported method of every type. That adds about 6 MB to the binary, whose
pages count towards each agent's memory. The usual causes are text/template, html/template and cobra's
Set...Template. To trace the callers, follow the arrows back in: go build -ldflags=-dumpdep ./cmd/ejd`, line)
		}
	}
}
