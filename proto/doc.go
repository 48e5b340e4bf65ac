// Package proto is the root of raysched's wire and storage formats.
//
// raypb, autoscalerpb and syncerpb declare the part of Ray's protocol that
// raysched reads or writes, under Ray's names and numbers. A field that is not
// declared passes through untouched. apipb is raysched's own API, peerpb what its
// replicas say to each other, and logpb the format of their log. wire converts
// messages to and from the values of package resources, and transport sets up gRPC
// as Ray expects it.
package proto

//go:generate go tool -modfile=../tools/go.mod buf generate
