package skills

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	backupsDir = ".curator_backups"
	tarball    = "skills.tar.gz"
	backupID   = "2006-01-02T15-04-05Z"
)

// Backup is a copy of the skills folder: its manifest.json.
type Backup struct {
	ID      string `json:"id"`
	Reason  string `json:"reason"`
	Created string `json:"created_at"`
	Archive string `json:"archive"`
	Bytes   int64  `json:"archive_bytes"`
	Skills  int    `json:"skill_files"`
}

// Backups lists them, the newest first.
func (l Library) Backups() (backups []Backup) {
	entries, _ := os.ReadDir(filepath.Join(l.Dir, backupsDir)) // there are none before the first
	for _, entry := range slices.Backward(entries) {
		dir := filepath.Join(l.Dir, backupsDir, entry.Name())
		_, unnamed := time.Parse(backupID, fmt.Sprintf("%.20s", entry.Name()))
		if _, missing := os.Stat(filepath.Join(dir, tarball)); unnamed == nil && missing == nil {
			var backup Backup
			data, _ := os.ReadFile(filepath.Join(dir, "manifest.json"))
			_ = json.Unmarshal(data, &backup) // it is of use without its manifest too
			backup.ID = entry.Name()
			backups = append(backups, backup)
		}
	}
	return backups
}

// BackUp copies the skills folder, whole or not at all, and then keeps only so many copies.
func (l Library) BackUp(reason string, keep int) (backup Backup, _ error) {
	staging, done, err := l.stage()
	if err != nil {
		return backup, err
	}
	defer done()
	file, err := os.OpenFile(filepath.Join(staging, tarball), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return backup, err
	}
	zipped := gzip.NewWriter(file)
	err = cmp.Or(pack(zipped, l.Dir, true), zipped.Close(), file.Sync())
	backup = Backup{ID: time.Now().UTC().Format(backupID), Reason: reason, Created: Now(), Archive: tarball, Skills: len(Discover(l.Dir))}
	backup.Bytes, _ = file.Seek(0, io.SeekCurrent) // for show
	older := l.Backups()
	for n, second := 1, backup.ID; len(older) > 0 && strings.HasPrefix(older[0].ID, second) && backup.ID <= older[0].ID && n < 100; n++ {
		backup.ID = fmt.Sprintf("%s-%02d", second, n)
	}
	manifest, _ := json.MarshalIndent(backup, "", "  ") // it is only strings and numbers
	if err = cmp.Or(err, file.Close(), os.WriteFile(filepath.Join(staging, "manifest.json"), manifest, 0o600)); err == nil {
		err = move(staging, filepath.Join(l.Dir, backupsDir, backup.ID))
	}
	if err != nil {
		return backup, fmt.Errorf("the skills could not be backed up: %w", err)
	}
	for _, old := range older[min(keep-1, len(older)):] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(l.Dir, backupsDir, old.ID)))
	}
	return backup, err
}

// stage locks the library, and gives an empty folder in it. What a killed process left there goes.
func (l Library) stage() (dir string, done func(), _ error) {
	unlock, err := l.lock(".lock")
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(l.Dir, ".staging")
	if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		unlock()
		return "", nil, err
	}
	return dir, func() { _ = os.RemoveAll(dir); unlock() }, nil
}

// pack writes a tree as a tar that depends only on its names, links, contents and what may be run.
// Of a library's own hidden folders, only the archive goes in.
func pack(to io.Writer, dir string, isLibrary bool) error {
	files, w := os.DirFS(dir), tar.NewWriter(to)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		} else if isLibrary && entry.IsDir() && name[0] == '.' && !strings.HasPrefix(name+"/", archiveDir+"/") {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: int64(info.Mode()&0o100 | 0o600)}
		switch {
		case entry.IsDir():
			header.Typeflag, header.Mode = tar.TypeDir, 0o700
		case entry.Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = fs.ReadLink(files, name)
		case entry.Type().IsRegular():
			file, err := files.Open(name)
			if err != nil {
				return err
			}
			defer file.Close()
			header.Size = info.Size()
			if err = w.WriteHeader(header); err == nil {
				_, err = io.CopyN(w, file, header.Size)
			}
			return err
		default:
			return nil
		}
		return cmp.Or(err, w.WriteHeader(header))
	})
	return cmp.Or(err, w.Close())
}

func unpack(path, dir string) error {
	data, err := os.Open(path)
	if err != nil {
		return err
	}
	defer data.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	unzipped, err := gzip.NewReader(data)
	for r := tar.NewReader(unzipped); err == nil; {
		var header *tar.Header
		if header, err = r.Next(); errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, unzipped) // the checksum comes last
			return err
		} else if err == nil {
			err = unpackEntry(root, header, r)
		}
	}
	return err
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := filepath.Clean(header.Name)
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	}
	file, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, fs.FileMode(header.Mode&0o100|0o600))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

func sameTrees(a, b string) bool {
	first, second := sha256.New(), sha256.New()
	return pack(first, a, false) == nil && pack(second, b, false) == nil && bytes.Equal(first.Sum(nil), second.Sum(nil))
}

// Within reports whether dir is a folder below root, and reached through no link.
func Within(root, dir string) bool {
	place, relErr := filepath.Rel(root, dir)
	realRoot, rootErr := filepath.EvalSymlinks(root)
	realDir, dirErr := filepath.EvalSymlinks(dir)
	return cmp.Or(relErr, rootErr, dirErr) == nil && place != "." && filepath.IsLocal(place) && realDir == filepath.Join(realRoot, place)
}

// RollBack puts each skill of a backup back as it was, and names those that differed. The versions that
// they replace go to the archive, and skills made since stay.
func (l Library) RollBack(backup Backup) (names []string, _ error) {
	staging, done, err := l.stage()
	if err != nil {
		return nil, err
	}
	defer done()
	if err := unpack(filepath.Join(l.Dir, backupsDir, backup.ID, tarball), staging); err != nil {
		return nil, fmt.Errorf("the backup %s cannot be read, so nothing changed: %w", backup.ID, err)
	}
	current, archive := Discover(l.Dir), l.Archive()
	for _, skill := range Discover(staging) {
		from, to := skill.Dir, filepath.Join(l.Dir, strings.TrimPrefix(skill.Dir, staging))
		if !Within(staging, from) || sameTrees(from, to) { // one inside another has moved with it
			continue
		}
		if i := slices.IndexFunc(archive, func(s Skill) bool { return s.Name == skill.Name && sameTrees(s.Dir, from) }); i >= 0 {
			from = archive[i].Dir // which leaves no copy of it there
		}
		for _, other := range current {
			if _, gone := os.Lstat(other.Dir); gone == nil && (other.Dir == to || Key(other.Name) == Key(skill.Name)) && Within(l.Dir, other.Dir) {
				if _, err := l.shelve(other.Dir); err != nil {
					return names, err
				}
			}
		}
		if err := move(from, to); err != nil {
			return names, err
		}
		names = append(names, skill.Name)
		if err := l.revive(skill.Name); err != nil {
			return names, err
		}
	}
	return names, nil
}
