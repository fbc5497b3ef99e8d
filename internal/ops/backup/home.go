package backup

import (
	"archive/zip"
	"cmp"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/inbox"
	"hermes/internal/store/presence"
	"hermes/internal/store/statedb"
)

// Save writes every profile under root to a zip file, or only their essentials if quick.
func Save(root, target string, quick bool) (Report, error) {
	c := &collector{wanted: func(name string) bool { return !quick || essential(name) }}
	err := c.write(root, target, func(out io.Writer) (put, func() error) {
		archive := zip.NewWriter(out)
		compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
		archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
			compressor.Reset(w)
			return compressor, nil
		})
		return func(name string, info fs.FileInfo, _ int64, content io.Reader) error {
			header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: info.ModTime()}
			header.SetMode(info.Mode())
			w, err := archive.CreateHeader(header)
			if err == nil {
				_, err = io.Copy(w, content)
			}
			return err
		}, archive.Close
	})
	return c.Report, err
}

// Restore unpacks a zip file over the profiles under root. What it would replace is moved to kept, once confirm agrees.
func Restore(root, file string, confirm func(replaced int) error) (_ Report, kept string, _ error) {
	s, err := newStage(root)
	if err != nil {
		return Report{}, "", err
	}
	defer os.RemoveAll(s.dir)
	if err := s.unzip(file); err != nil {
		return Report{}, "", err
	}
	dir, err := s.home()
	if err != nil {
		return Report{}, "", err
	}
	moves, replaced, err := plan(dir, root, "")
	if err == nil && len(replaced) > 0 {
		err = confirm(len(replaced))
	}
	if err = cmp.Or(err, checkIdle(root, replaced), forgetUnanswered(dir)); err != nil {
		return Report{}, "", err
	}
	if len(replaced) > 0 {
		kept = filepath.Join(root, "backups", "before-import-"+time.Now().Format("20060102-150405.000"))
	}
	for _, name := range replaced {
		if target, err := os.Readlink(filepath.Join(root, name)); err == nil {
			s.Unlinked = append(s.Unlinked, name+" no longer links to "+target)
		}
		if err := move(root, kept, name); err != nil {
			return Report{}, kept, err
		}
	}
	for _, name := range moves {
		if err := move(dir, root, name); err != nil {
			return Report{}, kept, err
		}
	}
	return s.Report, kept, nil
}

func (s *stage) unzip(file string) error {
	archive, err := zip.OpenReader(file)
	if errors.Is(err, zip.ErrFormat) {
		return fmt.Errorf("%s is not a whole zip file; for a profile's .tar.gz, use `hermes profile import`", file)
	} else if err != nil {
		return err
	}
	defer archive.Close()
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(s.add(entry.Name, entry.Mode(), entry.Modified, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// plan lists what must move from the stage, and what is in its way. A link in the way is replaced, never written through.
func plan(from, to, folder string) (moves, replaced []string, _ error) {
	entries, err := os.ReadDir(filepath.Join(from, folder))
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if !worthKeeping(name) && !entry.IsDir() || err != nil {
			continue
		}
		if there, err := os.Lstat(filepath.Join(to, name)); err == nil && there.IsDir() && entry.IsDir() {
			more, inTheWay, err := plan(from, to, name)
			if moves, replaced = append(moves, more...), append(replaced, inTheWay...); err != nil {
				return nil, nil, err
			}
			continue
		}
		moves = append(moves, name)
		endings := []string{""}
		if path.Ext(name) == ".db" { // another database's log would ruin it
			endings = append(statedb.Journals(), "")
		}
		for _, ending := range endings {
			if _, err := os.Lstat(filepath.Join(to, name+ending)); err == nil {
				replaced = append(replaced, name+ending)
			}
		}
	}
	return moves, replaced, err
}

func checkIdle(root string, replaced []string) error {
	homes, err := config.Profiles{Root: root}.List()
	for _, home := range homes {
		if holder, running := presence.Gateway(home); running {
			return fmt.Errorf("a gateway serves profile %s, as process %d; stop it with `hermes gateway stop --all`, then import", home.Profile, holder.PID)
		}
		err = cmp.Or(err, presence.PythonGateway(home))
	}
	for _, name := range replaced {
		if path.Ext(name) == ".db" && statedb.InUse(filepath.Join(root, name)) {
			return fmt.Errorf("%s is in use; end every hermes that has it open, then import", filepath.Join(root, name))
		}
	}
	return err
}

// forgetUnanswered keeps the turns that ran while a backup was made from running again, long after.
func forgetUnanswered(root string) error {
	homes, err := config.Profiles{Root: root}.List()
	for _, home := range homes {
		if _, missing := os.Stat(home.Path("state.db")); missing != nil {
			continue
		}
		if failure := inbox.Abandon(home.Path("state.db")); !statedb.Unreadable(failure) { // then nothing in it runs either
			err = errors.Join(err, failure)
		}
	}
	return err
}

func move(from, to, name string) error {
	target := filepath.Join(to, name)
	err := cmp.Or(os.MkdirAll(filepath.Dir(target), 0o700), os.Rename(filepath.Join(from, name), target))
	if errors.Is(err, fs.ErrNotExist) { // a log that its database took in just now
		return nil
	}
	return err
}
