package natsd

import (
	"io"
	"os"
)

// Hold keeps servers out of an existing store until it is closed. It fails if one is using it.
func Hold(dir string) (io.Closer, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	return lockDir(dir)
}
