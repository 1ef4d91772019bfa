// Node's own modules go unchecked, which saves a dependency on their types.
declare module "node:*";
