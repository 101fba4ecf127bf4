package jobdir

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"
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
	groups []string
}

// findOutsider returns nil where the user has nothing to gain, or does not exist.
func findOutsider(name string) *outsider {
	if name == "" {
		return nil
	}
	id, groups := name, []string(nil)
	account, err := user.Lookup(name)
	if err != nil {
		account, err = user.LookupId(name)
	}
	if err == nil {
		groups, _ = account.GroupIds() // without a group file there is only the primary group
		id, groups = account.Uid, append(groups, account.Gid)
	}
	uid, err := strconv.ParseUint(id, 10, 32)
	if err != nil || isTrusted(uint32(uid)) {
		return nil
	}
	return &outsider{name: name, uid: uint32(uid), groups: groups}
}

func isTrusted(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

// mayChange says how everybody, or the outsider, could change what is at path.
// In a sticky folder only an entry's owner can replace it.
func (o *outsider) mayChange(path string, stat *syscall.Stat_t, inSticky bool) error {
	kind := stat.Mode & syscall.S_IFMT
	link := kind == syscall.S_IFLNK
	if o != nil && stat.Uid == o.uid && (!link || inSticky) {
		return fmt.Errorf("%s belongs to %s, the user that jobs run as, so a job could change what is run; give it to root: chown -h root %[1]s", path, o.name)
	}
	if link || kind == syscall.S_IFDIR && stat.Mode&syscall.S_ISVTX != 0 {
		return nil
	}
	if fs.FileMode(stat.Mode)&0o002 != 0 {
		return fmt.Errorf("everybody may write to %s, and so change what is run; forbid that: chmod o-w %[1]s", path)
	}
	if o != nil && fs.FileMode(stat.Mode)&0o020 != 0 && slices.Contains(o.groups, strconv.Itoa(int(stat.Gid))) {
		return fmt.Errorf("%s, the user that jobs run as, may write to %s through its group; forbid that: chmod g-w %[2]s", o.name, path)
	}
	return nil
}
