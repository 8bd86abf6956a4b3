// Package earlygc puts off garbage collection before the libraries' initialisers run. Together they allocate about as
// much as starts the first collection, which would cost every command a quarter of its start. Go initialises packages
// in the order of their paths, as far as their imports allow, so this one may import nothing but runtime/debug.
package earlygc

import "runtime/debug"

// A command ends soon and holds little, so frequent garbage collection would only cost time.
var usual = debug.SetGCPercent(400)

// Undo is for a process that lasts.
func Undo() { debug.SetGCPercent(usual) }
