package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

// scryptCost is age's own default, as a power of two. Tests lower it.
var scryptCost = 18

func backupCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the whole folder to one encrypted file",
		Long: `Write the folder, with the keys and the record of every fleet, to one file.
It is encrypted with a new passphrase, which is printed once, or with your own.
Keep the two apart: whoever has both can sign any identity.

The file is a tar archive in the age format, so age -d FILE | tar -x opens it too.`,
		Example: `  outvane backup outvane.age
  outvane backup outvane.age --passphrase-file passphrase.txt`,
		Args: argCount(1, 1),
	}
	f := folderFlag(cmd, s)
	passphraseFile := cmd.Flags().String("passphrase-file", "", "a `file` with the passphrase to use; with it, an earlier backup at FILE is replaced")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		path, passphrase := args[0], rand.Text()
		if *passphraseFile != "" {
			if passphrase, err = config.ReadSecret(*passphraseFile); err != nil {
				return fmt.Errorf("--passphrase-file: %w", err)
			}
		}
		if isBackup, err := startsAsBackup(path); err == nil && (*passphraseFile == "" || !isBackup) {
			return fmt.Errorf("%s is there already: give another name", path)
		}
		var archive bytes.Buffer
		if _, err := f.change(func(a *pki.Authority) error { return a.Backup(&archive) }); err != nil {
			return err
		}
		if err := writeEncrypted(path, passphrase, &archive); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Keep it on another machine, and make a new one after each enroll, token create and retire.\n", show.Text(path))
		if *passphraseFile == "" {
			fmt.Fprintf(cmd.OutOrStdout(), "Its passphrase is shown only here: %s\n", passphrase)
		}
		return nil
	}
	return cmd
}

// writeEncrypted replaces the file atomically.
func writeEncrypted(path, passphrase string, content io.Reader) error {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return err
	}
	recipient.SetWorkFactor(scryptCost)
	file, err := os.CreateTemp(filepath.Dir(path), ".backup-*") // its mode is 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	encrypted, err := age.Encrypt(file, recipient)
	if err == nil {
		_, err = io.Copy(encrypted, content)
		err = cmp.Or(err, encrypted.Close())
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func restoreCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring the folder back from a backup, with every revocation",
		Long: `Bring the folder back from a backup. Where some of it is still there, only what is
missing or damaged is put back.

What was revoked after the backup is learned from the running bridge, from the
broker's folder if that is on this machine, and from each --broker-copy.`,
		Example: `  outvane restore outvane.age
  outvane restore outvane.age --passphrase-file passphrase.txt --broker-copy copied-from-the-broker`,
		Args: argCount(1, 1),
	}
	f := folderFlag(cmd, s)
	passphraseFile := cmd.Flags().String("passphrase-file", "", "a `file` with the passphrase; without it, you are asked")
	copies := cmd.Flags().StringArray("broker-copy", nil, "a `folder` with the files that the broker runs from")
	wait := cmd.Flags().Duration("wait", optionalBridgeWait, "the longest to wait for the bridge")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		archive, err := readEncrypted(cmd, file, *passphraseFile)
		if err != nil {
			return err
		}
		fleets, err := pki.Restore(f.dir, archive, *copies)
		for _, r := range fleets {
			w := cmd.OutOrStdout()
			if r.KeptLedger {
				fmt.Fprintf(w, "%s still had the record of the fleet %s, which is kept and added to.\n", show.Text(f.dir), r.Fleet)
			} else {
				fmt.Fprintf(w, "Restored the fleet %s in %s.\n", r.Fleet, show.Text(f.dir))
			}
			printRecovered(w, r.Recovered)
			if err := f.learnFromBridge(cmd, r, *wait); err != nil {
				return err
			}
		}
		return err
	}
	return cmd
}

// learnFromBridge updates a restored folder with the revocations and devices that the bridge has recorded since the backup.
func (f *folder) learnFromBridge(cmd *cobra.Command, r pki.Restored, wait time.Duration) error {
	a, err := pki.Open(f.dir, r.Fleet)
	if err != nil {
		return err
	}
	a.Close()
	revoked, bridgeErr := f.issuer(a, wait).Revoked(cmd.Context())
	if bridgeErr != nil {
		if len(r.BrokerDirs) == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "What was revoked after the backup is not known, since %s.\n"+
				"Do not give %s to the broker yet, which would admit that again: first run this again while the bridge runs, or with --broker-copy.\n",
				show.Line(bridgeErr.Error()), show.Text(a.BrokerDir()))
		}
		return nil
	}
	status, _ := f.issuer(a, wait).Status(cmd.Context()) // outvane list asks again
	if a, err = pki.Open(f.dir, r.Fleet); err != nil {
		return err
	}
	defer a.Close()
	names, err := a.AddRevoked(revoked)
	if err == nil {
		err = a.Record(status)
	}
	if len(names) > 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "Still revoked, as the bridge says: the keys that the backup has for %s. Retire those that were not replaced.\n", show.Text(strings.Join(names, ", ")))
	} else if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), "It revokes all that the bridge knows to be revoked.")
	}
	return err
}

func startsAsBackup(path string) (bool, error) {
	const prefix = "age-encryption.org/"
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(prefix))))
	return string(start) == prefix, err
}

func readEncrypted(cmd *cobra.Command, file *os.File, passphraseFile string) (io.Reader, error) {
	path := file.Name()
	passphrase, err := readPassphrase(cmd, passphraseFile)
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, errors.New("no passphrase was given: type it, or give --passphrase-file")
	}
	archive, err := age.Decrypt(file, identity)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, fmt.Errorf("the passphrase does not open %s: each backup has its own, unless it was made with --passphrase-file", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s is no backup, or is damaged: %w", path, err)
	}
	return archive, nil
}

func readPassphrase(cmd *cobra.Command, file string) (string, error) {
	if file != "" {
		return config.ReadSecret(file)
	}
	if in, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(in.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), "Passphrase: ")
		defer fmt.Fprintln(cmd.ErrOrStderr())
		typed, err := term.ReadPassword(int(in.Fd()))
		return strings.TrimSpace(string(typed)), err
	}
	line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // the caller refuses an empty passphrase
	return strings.TrimSpace(line), nil
}
