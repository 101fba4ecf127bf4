package account

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// directory stands in for the two programs that would ask an LDAP server.
func directory(t *testing.T, getent, id string) {
	dir := t.TempDir()
	for name, script := range map[string]string{"getent": getent, "id": id} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
}

func TestALocalUserNeedsNoProgram(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, name := range []string{"root", "0"} {
		if got, err := Find(name); err != nil || got.Name != "root" || got.UID != 0 || got.Groups[0] != got.GID {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if _, err := Find("no-such-user"); !errors.Is(err, ErrUnknown) {
		t.Errorf("with no getent, got %v", err)
	}
}

func TestAUserFromADirectory(t *testing.T) {
	directory(t, `case $2 in reports | 70001) echo 'reports@corp:*:70001:70002:Reports:/home/reports:/bin/sh' ;; *) exit 2 ;; esac`,
		`[ "$3" = reports@corp ] && echo 70002 70003`)
	want := Account{Name: "reports@corp", Home: "/home/reports", UID: 70001, GID: 70002, Groups: []uint32{70002, 70003}}
	for _, name := range []string{"reports", "70001"} {
		if got, err := Find(name); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestTheRealNameServiceAgreesWithTheFiles(t *testing.T) {
	if got, err := askNameService("nobody"); err != nil || got.UID != 65534 || got.Name != "nobody" {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, name := range []string{"no-such-user", "--help", ""} {
		if _, err := Find(name); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestADamagedAnswerNeverBecomesRoot(t *testing.T) {
	for _, test := range []struct{ getent, id, want string }{
		{"echo reports", "echo 1", "passwd format"},
		{"echo reports:x::1::/:", "echo 1", "not a number"},
		{"echo reports:x:4294967296:1::/:", "echo 1", "not a number"},
		{"echo reports:x:1:1::/:", "exit 1", "`id -G -- reports`"},
		{"exit 1", "echo 1", "`getent passwd reports`"},
	} {
		directory(t, test.getent, test.id)
		if got, err := Find("reports"); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %+v, %v", test, got, err)
		}
	}
}
