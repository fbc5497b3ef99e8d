package filetool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"hermes/internal/host"
)

// save makes content the content of the file at name, a resolved path. It is atomic, unless
// that would cost the file its identity, or the file cannot be replaced.
func save(files host.FS, name, content string) error {
	info, err := files.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return replaceFile(files, name, content, 0o666, nil)
	}
	if err != nil {
		return err
	}
	if err := host.CheckRegular(name, info); err != nil {
		return err
	}
	// Opening it also keeps a rename from getting round a read-only mode.
	file, err := files.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	inode, err := files.Inode(name)
	if err != nil {
		return err
	}
	if !inode.Irreplaceable {
		err := replaceFile(files, name, content, 0o600, func(temp host.File) error {
			if err := temp.Chown(inode.UID, inode.GID); err != nil {
				return err
			}
			return temp.Chmod(info.Mode())
		})
		if !errors.Is(err, errCannotReplace) {
			return err
		}
	}
	return overwrite(files, file, name, content, info.Size())
}

// errCannotReplace is for a bind mount, a closed directory, or an owner that we cannot give.
var errCannotReplace = errors.New("cannot put a new file in place")

// replaceFile writes a temporary file, lets adopt set its owner and mode, and renames it.
func replaceFile(files host.FS, name, content string, perm fs.FileMode, adopt func(host.File) error) (err error) {
	refused := func(err error) error {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause // without the temporary name
		}
		if adopt == nil || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			return fmt.Errorf("cannot write %s: %w", name, err)
		}
		return fmt.Errorf("%w: %w", errCannotReplace, err)
	}
	tempName := path.Join(path.Dir(name), ".hermes-"+rand.Text()[:12]+".tmp")
	temp, err := files.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return refused(err)
	}
	defer func() {
		if err != nil {
			temp.Close()
			_ = files.Remove(tempName)
		}
	}()
	if _, err := io.WriteString(temp, content); err != nil {
		return fmt.Errorf("%s is unchanged: %w", name, err)
	}
	if adopt != nil { // after the write, which clears setuid
		if err := adopt(temp); err != nil {
			return refused(err)
		}
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("%s is unchanged: %w", name, err)
	}
	if err := files.Rename(tempName, name); err != nil {
		return refused(err)
	}
	return nil
}

// overwrite writes in place. It writes what lies past the old end first, so that a full disk
// leaves the old content whole.
func overwrite(files host.FS, file host.File, name, content string, oldSize int64) error {
	size := int64(len(content))
	grows := oldSize > 0 && size > oldSize
	if at, ok := file.(io.WriterAt); ok && grows { // Windows may not open a file twice for writing
		if _, err := at.WriteAt([]byte(content[oldSize:]), oldSize); err != nil {
			return errors.Join(err, file.Truncate(oldSize))
		}
	} else if grows {
		end, err := files.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = io.WriteString(end, content[oldSize:])
		if err = errors.Join(err, end.Close()); err != nil {
			return errors.Join(err, file.Truncate(oldSize))
		}
	}
	if _, err := io.WriteString(file, content); err != nil {
		return err
	}
	if size < oldSize {
		if err := file.Truncate(size); err != nil {
			return err
		}
	}
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) { // /proc has nothing to sync
		return err
	}
	return nil
}

// makeParents creates the directories above name, and returns the new ones, deepest first.
func makeParents(files host.FS, name string) (created []string, err error) {
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		created = append(created, dir)
	}
	if len(created) == 0 {
		return nil, nil
	}
	return created, files.MkdirAll(created[0], 0o777)
}
