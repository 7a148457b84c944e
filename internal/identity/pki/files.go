package pki

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// lockFolder locks dir, and waits while another process has the lock. The kernel releases the lock if its holder dies.
func lockFolder(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		folder.Close()
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return folder, nil
}

// replace writes a file so that a reader, or a power cut, finds either the old or the new one whole.
func replace(path string, content []byte) error { return writeAtomically(path, content, os.Rename) }

// create is replace for a new key. It fails if the file is there.
func create(path string, content []byte) error {
	return writeAtomically(path, content, func(from, to string) error {
		// The folder's lock prevents a race between the check and the rename. A hard link would fail on some file systems.
		if err := checkAbsent(to); err != nil {
			return err
		}
		return os.Rename(from, to)
	})
}

func checkAbsent(path string) error {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		return fmt.Errorf("%s is in the way, and may hold a key: move it elsewhere", path)
	}
	return err
}

func writeAtomically(path string, content []byte, move func(from, to string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(dir, ".new-*") // its mode is 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, inheritOwner(file, folder), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if err := move(file.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}

// inheritOwner gives a file that root writes to the folder's owner, such as mosquitto, who could not read it otherwise.
func inheritOwner(file, folder *os.File) error {
	info, err := folder.Stat()
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}

// giveToMosquitto gives a folder to the user that mosquitto, if started as root,
// switches to before it reads any key. It returns that user's name.
func giveToMosquitto(dir string) (string, error) {
	for _, name := range []string{"mosquitto", "nobody"} { // in mosquitto's own order
		if account, err := user.Lookup(name); err == nil {
			uid, uidErr := strconv.Atoi(account.Uid)
			gid, gidErr := strconv.Atoi(account.Gid)
			if err := errors.Join(uidErr, gidErr); err != nil {
				return "", err
			}
			return name, os.Chown(dir, uid, gid)
		}
	}
	return "", nil
}
