// The package has its own types from 1.6 on, but that version's addon crashes Node 20 as it loads.
declare module 'fs-native-extensions' {
  export function tryLock(descriptor: number, options?: { shared?: boolean }): boolean;
}
