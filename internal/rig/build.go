package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// programs are the executables that every cluster gets a copy of, so that a
// later build changes nothing under a running test, and any user can run them.
type programs struct {
	root       string
	ejd, probe []byte
}

var built = sync.OnceValues(build)

func build() (programs, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return programs{}, fmt.Errorf("finding the module: %w", err)
	}
	p := programs{root: filepath.Dir(strings.TrimSpace(string(goMod)))}
	// A lasting place lets go build skip even the linking, when nothing has changed.
	out := filepath.Join(p.root, ".cache", fmt.Sprint("rig-", os.Getuid()))
	if err := os.MkdirAll(out, 0o755); err != nil {
		return p, err
	}
	lock, err := os.Open(out)
	if err != nil {
		return p, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return p, err
	}

	args := []string{"build", "-buildvcs=false", "-tags", "clockfile", "-o", out + "/", "./test/probe"}
	ejd := os.Getenv("EJD_BINARY")
	if ejd == "" {
		args, ejd = append(args, "./cmd/ejd"), filepath.Join(out, "ejd")
	}
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = p.root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return p, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	if p.ejd, err = os.ReadFile(ejd); err != nil {
		return p, err
	}
	p.probe, err = os.ReadFile(filepath.Join(out, "probe"))
	return p, err
}

// Root is the module's folder.
func Root(t T) string {
	t.Helper()
	p, err := built()
	Check(t, err)
	return p.root
}

// install puts an executable at path, in place of any that is there.
func install(path string, content []byte) error {
	// A child forked while the file is open would make it too busy to execute.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return replace(path, content, 0o755)
}

// replace writes a file so that no reader sees a part of it.
func replace(path string, content []byte, mode os.FileMode) error {
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
	if err := os.WriteFile(draft, content, mode); err != nil {
		return err
	}
	if err := os.Chmod(draft, mode); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
