// Package replicated keeps one commit log on several nodes, with etcd's Raft.
//
// A Raft entry is one batch of a wal.Log, with the same index and term, so the log that
// holds the messages is also Raft's and nothing is written twice. The rest of Raft's state,
// which seldom changes, is in a small file beside it.
//
// # Lives
//
// A Node runs one life after another. A life opens the folder, restores the Machine from the
// checkpoint and feeds it the committed batches. If the node wins an election, the machine
// leads: it appends batches, each of which returns once a majority has synced it. A life ends
// when that leadership does, or when a snapshot replaces the folder. The next one starts from the
// disk, as after a crash, so what a deposed leader had only decided is gone by construction.
//
// # Membership
//
// There is one way in. A cluster is founded by one node, and every other joins as a learner under
// a new random ID, gets a snapshot, and is made a voter once it has caught up. A node that has
// lost its folder therefore never votes under its old ID. No client is served until the nodes that
// the cluster was founded for are all voters.
//
// # Ownership
//
// One goroutine at a time has the life's turn, and with it Raft, the log's end and the member file.
// The others read a copy of its status.
package replicated
