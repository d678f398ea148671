// JSON values in sessionStorage. Keys include the page's path, since several services may share an origin.

const getStorageKey = (name) => `linsep ${location.pathname} ${name}`;

export const session = {
  /** Returns null if `name` is not set. */
  get: (name) => JSON.parse(sessionStorage.getItem(getStorageKey(name))),
  set: (name, value) => sessionStorage.setItem(getStorageKey(name), JSON.stringify(value)),
};
