package jobdir

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestEverybodyMustNotBeAbleToChangeAJobFile(t *testing.T) {
	for _, c := range []struct {
		name    string
		mode    fs.FileMode
		refused bool
	}{
		{"real/a.yaml", 0o664, false},
		{"real/a.yaml", 0o666, true},
		{"real", 0o777, true},
		{"real", 0o777 | fs.ModeSticky, false},
		{"jobs", 0o777, true}, // where the symlink is
		{".", 0o777, true},
	} {
		s := newSite(t)
		s.write("real/a.yaml", "command: 1")
		s.write("jobs/README", "")
		s.link("jobs/a.yaml", "../real/a.yaml")
		s.want("a=1")
		s.must(os.Chmod(s.path(c.name), c.mode))
		s.write("real/a.yaml", "command: 2")
		if err := CheckPrivate(s.path("jobs/a.yaml"), ""); (err != nil) != c.refused {
			t.Errorf("%s with mode %v: got %v", c.name, c.mode, err)
		}
		if c.refused {
			s.want("a=1", "chmod o-w")
			s.must(os.Chmod(s.path(c.name), 0o755))
		}
		s.want("a=2")
	}
	if err := CheckPrivate(t.TempDir()+"/none", ""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestTheUserThatJobsRunAsMustNotBeAbleToEither(t *testing.T) {
	ejd := &outsider{name: "ejd", uid: 900, groups: []uint32{901}}
	for _, c := range []struct {
		stat     syscall.Stat_t
		inSticky bool
		want     string
	}{
		{syscall.Stat_t{Mode: syscall.S_IFREG | 0o444, Uid: 900}, false, "chown"},
		{syscall.Stat_t{Mode: syscall.S_IFDIR | syscall.S_ISVTX | 0o755, Uid: 900}, false, "chown"},
		{syscall.Stat_t{Mode: syscall.S_IFLNK | 0o777, Uid: 900}, true, "chown"},
		{syscall.Stat_t{Mode: syscall.S_IFLNK | 0o777, Uid: 900}, false, ""},
		{syscall.Stat_t{Mode: syscall.S_IFREG | 0o664, Gid: 901}, false, "chmod g-w"},
		{syscall.Stat_t{Mode: syscall.S_IFREG | 0o644, Gid: 901}, false, ""},
		{syscall.Stat_t{Mode: syscall.S_IFREG | 0o664, Gid: 902}, false, ""},
	} {
		err := ejd.mayChange("f", &c.stat, c.inSticky)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c, err, c.want)
		}
	}
	if findOutsider("root") != nil || findOutsider("64999").uid != 64999 {
		t.Error("the wrong users count as outsiders")
	}
}

func TestAUserWhoCannotBeFoundMightBeAnybody(t *testing.T) {
	o := findOutsider("no-such-user")
	for stat, refused := range map[syscall.Stat_t]bool{
		{Mode: syscall.S_IFREG | 0o644}:                   false,
		{Mode: syscall.S_IFDIR | syscall.S_ISVTX | 0o777}: false,
		{Mode: syscall.S_IFREG | 0o644, Uid: 64999}:       true,
		{Mode: syscall.S_IFDIR | 0o775, Gid: 64999}:       true,
		{Mode: syscall.S_IFREG | 0o666}:                   true,
	} {
		if err := o.mayChange("path", &stat, false); (err != nil) != refused {
			t.Errorf("mode %o of uid %d: got %v", stat.Mode, stat.Uid, err)
		}
	}
}
