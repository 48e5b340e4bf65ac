// Package autoscaling tells Ray's autoscaler what the cluster needs, in terms under
// which it launches the right nodes.
//
// Most work is reported as it is, less the raysched/ selectors, which no node type
// carries. Work that must stay off accelerator nodes cannot be: whatever fits a CPU
// type also fits a larger GPU type, and the autoscaler launches that once the CPU
// type is at its maximum. So we choose the nodes for such work ourselves, and ask for
// no more than the CPU types can give. Where the types are not known, we ask only for
// the first node that could hold the work.
//
// The package does no I/O and reads no clock.
package autoscaling
