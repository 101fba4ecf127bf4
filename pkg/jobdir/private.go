package jobdir

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"

	"ejd/pkg/account"
)

// CheckPrivate returns an error if everybody may write or replace the file at
// path, or if defaultUser may and is not this process's own user.
func CheckPrivate(path, defaultUser string) error {
	file, err := newResolver(defaultUser).resolve(path)
	if err != nil {
		return err
	}
	return file.exposed
}

// An outsider is a user who runs jobs, and so must not be able to define them.
type outsider struct {
	name   string
	uid    uint32
	groups []uint32
	// unknown says why the user was not found. It may be a directory that is down
	// for now, so the user could be anybody and in any group.
	unknown error
}

// findOutsider returns nil where the user has nothing to gain.
func findOutsider(name string) *outsider {
	if name == "" {
		return nil
	}
	u, err := account.Find(name)
	if uid, notNumber := strconv.ParseUint(name, 10, 32); err != nil && notNumber == nil {
		u, err = account.Account{UID: uint32(uid)}, nil
	}
	if err == nil && isTrusted(u.UID) {
		return nil
	}
	return &outsider{name: name, uid: u.UID, groups: u.Groups, unknown: err}
}

func isTrusted(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

// mayChange says how everybody, or the outsider, could change what is at path.
// In a sticky folder only an entry's owner can replace it.
func (o *outsider) mayChange(path string, stat *syscall.Stat_t, inSticky bool) error {
	kind := stat.Mode & syscall.S_IFMT
	link := kind == syscall.S_IFLNK
	sticky := kind == syscall.S_IFDIR && stat.Mode&syscall.S_ISVTX != 0
	if o != nil && o.unknown != nil {
		if !isTrusted(stat.Uid) && (!link || inSticky) || !link && !sticky && stat.Mode&0o022 == 0o020 {
			return fmt.Errorf("cannot tell whether the user that jobs run as may change %s: %w; add the user, or correct default_user", path, o.unknown)
		}
	} else if o != nil && stat.Uid == o.uid && (!link || inSticky) {
		return fmt.Errorf("%s belongs to %s, the user that jobs run as, so a job could change what is run; use a folder that only root can change, or run: chown -h root %[1]s", path, o.name)
	}
	if link || sticky {
		return nil
	}
	if fs.FileMode(stat.Mode)&0o002 != 0 {
		return fmt.Errorf("everybody may write to %s, and so change what is run; forbid that: chmod o-w %[1]s", path)
	}
	if o != nil && fs.FileMode(stat.Mode)&0o020 != 0 && slices.Contains(o.groups, stat.Gid) {
		return fmt.Errorf("%s, the user that jobs run as, may write to %s through its group; forbid that: chmod g-w %[2]s", o.name, path)
	}
	return nil
}
