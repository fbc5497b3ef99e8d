package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/own"
	"hermes/internal/store/pause"
	"hermes/internal/store/session"
)

// maxScrubbed is the largest file that is searched for secrets. A larger one stays out of an export without them.
const maxScrubbed = 256 << 20

// Export writes one profile to a .tar.gz. Without its secrets, it needs the profile's settings to know them.
func Export(home config.Home, target string, secretsOf *config.Config) (Report, error) {
	c := &collector{wanted: func(name string) bool {
		first, _, _ := strings.Cut(name, "/")
		secret := slices.Contains(own.Credentials(), first) || strings.HasPrefix(path.Base(name), ".env") || first == "home" || first == "sandboxes" ||
			strings.HasPrefix(first, "config.yaml.") // an older copy may hold keys that are no longer known
		return !slices.Contains([]string{"profiles", "active_profile", "kanban", "kanban.db", "logs", ".hermes_history"}, first) && (secretsOf == nil || !secret)
	}}
	if secretsOf != nil {
		secrets := secretsOf.Secrets()
		c.rewrite = func(name, file string) (string, error) { return c.scrub(name, file, secretsOf, secrets) }
	}
	err := c.write(home.Dir, target, func(out io.Writer) (put, func() error) {
		compressed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		archive := tar.NewWriter(compressed)
		return func(name string, info fs.FileInfo, size int64, content io.Reader) error {
			err := archive.WriteHeader(&tar.Header{Name: path.Join(home.Profile, name), Mode: int64(info.Mode().Perm()), Size: size, ModTime: info.ModTime()})
			if err == nil {
				_, err = io.Copy(archive, content)
			}
			return err
		}, func() error { return cmp.Or(archive.Close(), compressed.Close()) }
	})
	return c.Report, err
}

// scrub returns a file with the same content, less the secrets.
func (c *collector) scrub(name, file string, cfg *config.Config, secrets []string) (string, error) {
	if strings.HasPrefix(file, c.scratch) {
		return file, session.Scrub(file, secrets, config.LeftOut)
	}
	if info, err := os.Stat(file); err != nil || info.Size() > maxScrubbed {
		return "", cmp.Or(err, fmt.Errorf("%w of up to %d MB, which could be searched for secrets", errNotPlain, maxScrubbed>>20))
	}
	data, err := os.ReadFile(file)
	if name == "config.yaml" {
		data = []byte(cfg.WithoutSecrets())
	} else if !slices.ContainsFunc(secrets, func(secret string) bool { return bytes.Contains(data, []byte(secret)) }) {
		return file, err
	}
	for _, secret := range secrets {
		data = bytes.ReplaceAll(data, []byte(secret), []byte(config.LeftOut))
	}
	scrubbed := filepath.Join(c.scratch, "scrubbed")
	return scrubbed, cmp.Or(err, os.WriteFile(scrubbed, data, 0o600))
}

// Import makes a new profile of an export, under its old name unless one is given. It starts paused,
// since its jobs may still run where it came from.
func Import(profiles config.Profiles, file, name string, isCommand func(string) bool) (config.Home, Report, error) {
	s, err := newStage(profiles.Root)
	if err != nil {
		return config.Home{}, Report{}, err
	}
	defer os.RemoveAll(s.dir)
	if err := s.untar(file); err != nil {
		return config.Home{}, Report{}, err
	}
	dir, err := s.home()
	if err != nil {
		return config.Home{}, Report{}, err
	}
	if name == "" && (dir == s.dir || filepath.Base(dir) == config.DefaultProfile) {
		return config.Home{}, Report{}, errors.New("the profile needs a name of its own: give one with --name")
	}
	if err := cmp.Or(forgetUnanswered(dir), pause.Set(config.Home{Root: dir, Dir: dir}, false, "profile import")); err != nil {
		return config.Home{}, Report{}, err
	}
	home, err := profiles.Adopt(dir, cmp.Or(name, filepath.Base(dir)), isCommand)
	return home, s.Report, err
}

func (s *stage) untar(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	compressed, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("%s is not a .tar.gz (%w); for the zip file of a whole home, use `hermes import`", name, err)
	}
	for archive := tar.NewReader(compressed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, compressed); err == nil { // its checksum is at the end
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("%s is damaged: %w", name, err)
		}
		mode := header.FileInfo().Mode()
		if header.Typeflag == tar.TypeLink {
			mode |= fs.ModeSymlink
		}
		if err := s.add(header.Name, mode, header.ModTime, archive); err != nil {
			return err
		}
	}
}
