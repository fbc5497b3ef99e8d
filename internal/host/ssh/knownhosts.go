package ssh

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"hermes/internal/host"
)

// trust is what the known_hosts files say about one server.
type trust struct {
	*target
	name     string   // host:port, as the files are searched for it
	personal []string // new keys go into the first
	lookUp   ssh.HostKeyCallback
	known    []knownhosts.KnownKey
}

func (t *target) trust() (*trust, error) {
	k := &trust{target: t, name: t.address(), personal: t.paths("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")}
	if alias := t.get("hostkeyalias"); alias != "" {
		k.name = net.JoinHostPort(alias, "22")
	}
	files := slices.DeleteFunc(slices.Concat(k.personal, t.paths("globalknownhostsfile", "/etc/ssh/ssh_known_hosts")), func(file string) bool {
		_, err := os.Stat(file)
		return errors.Is(err, os.ErrNotExist)
	})
	originals := map[string]string{}
	for i, file := range files {
		// The library reads only files, and would take a BOM for part of the first server's name.
		data, _ := os.ReadFile(file) // the library reports what cannot be read
		if rest, marked := bytes.CutPrefix(data, []byte("\ufeff")); marked {
			plain, err := os.CreateTemp("", "known_hosts-")
			if err != nil {
				return nil, err
			}
			defer os.Remove(plain.Name())
			if _, err := plain.Write(rest); errors.Join(err, plain.Close()) != nil {
				return nil, fmt.Errorf("cannot copy %s to %s", file, plain.Name())
			}
			files[i], originals[plain.Name()] = plain.Name(), file
		}
	}
	var err error
	if k.lookUp, err = knownhosts.New(files...); err != nil {
		return nil, fmt.Errorf("%w; mend or remove that line", err)
	}
	// The refusal of a key that nobody has lists those that are known.
	nobodys, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if refusal, ok := errors.AsType[*knownhosts.KeyError](k.check(nobodys)); ok {
		k.known = refusal.Want
	}
	for i, known := range k.known {
		k.known[i].Filename = cmp.Or(originals[known.Filename], known.Filename)
	}
	return k, nil
}

func (k *trust) check(key ssh.PublicKey) error { return k.lookUp(k.name, &net.TCPAddr{}, key) }

// algorithms puts the kinds of key that are known first, or the server would show another.
func (k *trust) algorithms() (preferred []string) {
	for _, known := range k.known {
		switch {
		case isAuthority(known):
			preferred = append(preferred, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
				ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		case known.Key.Type() == ssh.KeyAlgoRSA:
			preferred = append(preferred, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		default:
			preferred = append(preferred, known.Key.Type())
		}
	}
	return append(preferred, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
}

func isAuthority(known knownhosts.KnownKey) bool {
	data, _ := os.ReadFile(known.Filename)
	lines := strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n")
	return known.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority")
}

// verify accepts a known key, and records the first key of a new server.
func (k *trust) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	err := k.check(key)
	if _, unknown := errors.AsType[*knownhosts.KeyError](err); !unknown {
		return err
	}
	name, fingerprint := knownhosts.Normalize(k.name), ssh.FingerprintSHA256(key)
	switch {
	case len(k.known) > 0:
		return fmt.Errorf("its host key has changed: it shows %s, which is not the key in %s, line %d. Someone may be in between. "+
			"If you know why it changed, run: ssh-keygen -f %s -R %s", fingerprint, k.known[0].Filename, k.known[0].Line, host.Quote(k.known[0].Filename), host.Quote(name))
	case k.isYes("stricthostkeychecking") || len(k.personal) == 0:
		return fmt.Errorf("its host key %s is new, and ssh_config accepts only known ones; add it to known_hosts", fingerprint)
	case k.isYes("hashknownhosts"):
		name = knownhosts.HashHostname(name)
	}
	if err := appendLine(k.personal[0], name+" "+string(ssh.MarshalAuthorizedKey(key))); err != nil {
		return fmt.Errorf("cannot record its host key: %w", err)
	}
	return nil
}

func appendLine(name, line string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if old, _ := os.ReadFile(name); len(old) > 0 && old[len(old)-1] != '\n' {
		line = "\n" + line
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}
