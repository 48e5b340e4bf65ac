// Package faults tests replicas as real processes: killed, frozen, cut off from each
// other, and on disks that are slow, hung, full or torn. It also tests what a daemon
// must refuse: strangers, malformed requests and damaged data directories.
//
// Most tests tell one story. TestStorm draws faults from a seed while clients work,
// and then checks all that they were told:
//
//	go test ./integration/faults -run Storm -v -faults 50 -seed 7
//
// A seed fixes the faults and their order, but not how processes are scheduled.
package faults
