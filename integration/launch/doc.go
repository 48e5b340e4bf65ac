// Package launch runs unmodified Ray programs on raysched, and leaves Ray's
// installation untouched.
//
// [Hook] has a head node start the daemon in place of gcs_server.
//
// [Run] starts a daemon and synthetic nodes, on loopback. The nodes keep their own
// books, and borrow real workers from one stock raylet, so the program's code runs
// on this machine while it is scheduled as on the cluster described. No process of
// the run outlives it, and a run that can only hang is ended with a diagnosis.
package launch
