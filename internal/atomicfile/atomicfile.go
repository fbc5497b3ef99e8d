// Package atomicfile replaces a file in one step, so that a reader, or a start after a crash, finds
// the old content or the new and never a part. The new content waits in a hidden file beside the old.
package atomicfile

import "io/fs"

// WriteExact is Write for a file that must end with mode, whatever it had and whatever the umask.
func WriteExact(path string, data []byte, mode fs.FileMode) error {
	file, err := Create(path, mode)
	if err != nil {
		return err
	}
	return fill(file, data)
}

func fill(file *Pending, data []byte) error {
	defer func() { _ = file.Cleanup() }() // there is something to clean only after another error
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
