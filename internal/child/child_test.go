package child_test

import (
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"ejd/internal/child"
)

// The test runs itself as the parent, which hands a pipe to a child and exits.
func TestAChildDiesWithItsParent(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		cmd := exec.Command("sleep", "120")
		cmd.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
		if _, err := child.Start(cmd, os.DevNull); err != nil {
			t.Fatal(err)
		}
		return
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	parent := exec.Command(os.Args[0], "-test.run="+t.Name())
	parent.Env, parent.ExtraFiles = append(os.Environ(), "BE_THE_PARENT=1"), []*os.File{writer}
	output, err := parent.CombinedOutput()
	writer.Close()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := reader.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the child still holds the pipe: %v", err)
	}
}
