package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// signers returns the keys to offer, in order. Held are those in the SSH agent.
func (t *target) signers(held []ssh.Signer) ([]ssh.Signer, error) {
	if t.key != "" && !t.isJump {
		signers, err := t.identity(t.key, held)
		if err != nil {
			return nil, fmt.Errorf("ssh_key: %w", err)
		}
		return signers, nil
	}
	files := t.paths("identityfile", "~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
	if t.key != "" {
		files = append(files, t.key)
	}
	var signers []ssh.Signer
	var unusable error
	for _, file := range files {
		found, err := t.identity(file, held)
		if signers = append(signers, found...); !errors.Is(err, fs.ErrNotExist) {
			unusable = errors.Join(unusable, err)
		}
	}
	for _, signer := range held {
		if !t.isYes("identitiesonly") && !slices.ContainsFunc(signers, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), signer.PublicKey()) }) {
			signers = append(signers, signer)
		}
	}
	if len(signers) == 0 {
		return nil, errors.Join(errors.New("there is no key to log in with; set ssh_key, or add a key to the SSH agent"), unusable)
	}
	return signers, nil
}

// identity returns the key in a file, after its certificates. The agent signs for a key
// that is encrypted, on a token, or named by its public half.
func (t *target) identity(file string, held []ssh.Signer) (signers []ssh.Signer, _ error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(bytes.TrimPrefix(data, []byte("\uFEFF")))
	stem := strings.TrimSuffix(file, ".pub")
	var public ssh.PublicKey
	if err == nil {
		public = key.PublicKey()
	} else if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		public = locked.PublicKey
	} else if public = readPublicKey(stem + ".pub"); public == nil {
		return nil, fmt.Errorf("%s is not a usable private key: %w", file, err)
	}
	for _, signer := range held {
		parsed, _ := ssh.ParsePublicKey(signer.PublicKey().Marshal()) // the agent's keys are opaque
		if certificate, ok := parsed.(*ssh.Certificate); ok && sameKey(certificate.Key, public) {
			signers = append(signers, signer)
		} else if key == nil && sameKey(signer.PublicKey(), public) {
			key = signer
		}
	}
	if key == nil && signers == nil {
		return nil, fmt.Errorf("the key %s is encrypted or has no private half, and the SSH agent does not hold it; run ssh-add %s", file, stem)
	} else if key == nil {
		return signers, nil
	}
	for _, name := range append(t.paths("certificatefile"), stem+"-cert.pub") {
		if certificate, ok := readPublicKey(name).(*ssh.Certificate); ok {
			if signer, err := ssh.NewCertSigner(certificate, key); err == nil { // else it is another key's
				signers = append(signers, signer)
			}
		}
	}
	return append(signers, key), nil
}

// readPublicKey returns nil if the file holds none.
func readPublicKey(file string) ssh.PublicKey {
	data, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
