// Package account finds the users that jobs run as, wherever this host keeps them.
package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// patience is how long a directory server may take to answer.
const patience = 5 * time.Second

// ErrUnknown means that no source of this host's has the user. A directory that
// cannot be reached gives the same answer.
var ErrUnknown = errors.New("this host has no user")

// Account is a user of this host.
type Account struct {
	Name, Home string
	UID, GID   uint32
	Groups     []uint32 // GID among them
}

// Find takes a name or a uid. A static binary reads only /etc/passwd, so for any
// other user it has getent and id ask the name service: LDAP, sssd and the like.
func Find(name string) (Account, error) {
	u, err := user.Lookup(name)
	if err != nil {
		u, err = user.LookupId(name)
	}
	if err != nil {
		return askNameService(name)
	}
	groups, _ := u.GroupIds() // without a group file there is only the primary group
	return newAccount(u, groups)
}

func askNameService(name string) (Account, error) {
	const notFound = 2 // getent's exit status
	unknown := fmt.Errorf("%w %q", ErrUnknown, name)
	if name == "" || name[0] == '-' {
		return Account{}, unknown
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	entry, err := ask(ctx, "getent", "passwd", name)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == notFound || errors.Is(err, exec.ErrNotFound) {
		return Account{}, unknown
	}
	if err != nil {
		return Account{}, err
	}
	fields := strings.Split(entry, ":")
	if len(fields) < 7 {
		return Account{}, fmt.Errorf("`getent passwd %s` gave no line of the passwd format", name)
	}
	u := &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[len(fields)-2]}
	groups, err := ask(ctx, "id", "-G", "--", u.Username)
	if err != nil {
		return Account{}, err
	}
	return newAccount(u, strings.Fields(groups))
}

// ask returns the first line that a program prints.
func ask(ctx context.Context, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer in %s; check this host's directory service", patience)
	}
	if err != nil {
		return "", fmt.Errorf("`%s`: %w", strings.Join(argv, " "), err)
	}
	line, _, _ := strings.Cut(string(output), "\n")
	return line, nil
}

func newAccount(u *user.User, groups []string) (Account, error) {
	texts := []string{u.Uid, u.Gid}
	for _, group := range groups {
		if group != u.Gid {
			texts = append(texts, group)
		}
	}
	ids := make([]uint32, len(texts))
	for i, text := range texts {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return Account{}, fmt.Errorf("user %q has the id %q, which is not a number of 32 bits", u.Username, text)
		}
		ids[i] = uint32(id)
	}
	return Account{Name: u.Username, Home: u.HomeDir, UID: ids[0], GID: ids[1], Groups: ids[1:]}, nil
}
