package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"sync"

	"ejd/pkg/exec"
)

// account is a user that commands run as.
type account struct {
	name, home string
	startDir   string // home, or / where that is not a folder
	ids        exec.User
}

// account returns the named user; with no name, the agent's own.
func (b *Builder) account(name string) (*account, error) {
	b.mu.Lock()
	if now := b.now(); now.Sub(b.emptied) >= freshFor {
		b.emptied = now
		clear(b.accounts)
		clear(b.envFiles)
	}
	find := b.accounts[name]
	if find == nil {
		find = sync.OnceValues(func() (*account, error) { return findAccount(name, b.uid) })
		b.accounts[name] = find
	}
	b.mu.Unlock()
	return find()
}

func findAccount(name string, agentUID uint32) (*account, error) {
	own := strconv.FormatUint(uint64(agentUID), 10)
	u, err := findUser(cmp.Or(name, own))
	if err != nil {
		if name != "" && name != own {
			return nil, err
		}
		// Containers often run under a uid that has no name.
		return &account{name: own, home: "/", startDir: "/", ids: exec.User{UID: agentUID}}, nil
	}
	who := &account{name: u.Username, home: cmp.Or(u.HomeDir, "/"), startDir: "/", ids: exec.User{UID: agentUID}}
	if info, err := os.Stat(who.home); err == nil && info.IsDir() {
		who.startDir = who.home
	}
	if u.Uid == own {
		return who, nil
	}
	if agentUID != 0 {
		return nil, fmt.Errorf("only root can run a command as user %q, and ejd runs as uid %s; run ejd as root, or remove the job's user or the agent's default_user", name, own)
	}
	if who.ids, err = numericIDs(u); err != nil {
		return nil, fmt.Errorf("reading the groups of user %q: %w", name, err)
	}
	return who, nil
}

// findUser takes a name or a uid.
func findUser(name string) (*user.User, error) {
	u, err := user.Lookup(name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); !unknown {
		return u, err
	}
	if u, err := user.LookupId(name); err == nil {
		return u, nil
	}
	return nil, fmt.Errorf("this host's /etc/passwd has no user %q; add the user, or correct the job's user or the agent's default_user", name)
}

func numericIDs(u *user.User) (exec.User, error) {
	groups, err := u.GroupIds()
	if err != nil {
		return exec.User{}, err
	}
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return exec.User{}, err
		}
		ids = append(ids, uint32(id))
	}
	return exec.User{UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}
