package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestControlSocket(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for _, folder := range []string{"short", strings.Repeat("long", 50)} {
		c := &Config{StateDir: filepath.Join(t.TempDir(), folder)}
		must(t, os.Mkdir(c.StateDir, StateDirMode))
		must(t, syscall.Mknod(c.Socket(), syscall.S_IFSOCK|0o600, 0))
		if _, err := c.Dial(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("a dead agent's socket: got %v", err)
		}

		listener, err := c.Listen(t.Context())
		must(t, err)
		info, err := os.Stat(c.Socket())
		must(t, err)
		equal(t, info.Mode().Perm()&0o607, 0o600)
		conn, err := c.Dial(t.Context())
		must(t, err)
		conn.Close()

		must(t, listener.Close())
		if _, err := c.Dial(t.Context()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), c.Socket()) {
			t.Errorf("after Close: got %v", err)
		}
	}
}
