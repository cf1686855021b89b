package screen

import (
	"reflect"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// newEmulator returns an emulator of the default size, without two things that would be most of a shim's memory.
// One is its alternate screen of 1 MiB, which setModes never lets it use. The other is its buffer of 4 MiB for
// control strings, of which only a status is read. It has a setting for neither, so this reaches into two of its
// private fields. TestAScreenHoldsLittleMoreThanItsCells fails if a new version changes them.
func newEmulator() *vt.Emulator {
	emu := vt.NewEmulator(DefaultCols, 1)
	private[[2]vt.Screen](emu, "scrs")[0].Resize(DefaultCols, DefaultRows)
	(*private[*ansi.Parser](emu, "parser")).SetDataSize(maxStatusBytes)
	return emu
}

// private returns a pointer to a field of the emulator. It panics unless there is one of that name and type.
func private[T any](emu *vt.Emulator, name string) *T {
	field := reflect.ValueOf(emu).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*T)
}
