const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { dirname } = require("node:path");
const { compileFunction } = require("node:vm");

/** The package's files, which are evaluated at every run but compiled only once. */
const compiled = new Map();

/** Loads a module of the project with a copy of the package that remembers nothing, as in a process of its own. */
exports.loadAfresh = (name) => {
  const fromProject = createRequire(`${process.cwd()}/`);
  const [program, inPackage] = [fromProject.resolve("./index.js"), `${dirname(fromProject.resolve("pulumi-tpu"))}/`];
  const modules = new Map();
  const load = (path) => {
    if (path !== program && !(path.startsWith(inPackage) && path.endsWith(".js"))) return require(path);
    if (modules.has(path)) return modules.get(path).exports;
    if (path === program || !compiled.has(path)) compiled.set(path, compile(path));
    const { code, resolve } = compiled.get(path);
    const module = { exports: {} };
    modules.set(path, module);
    const own = Object.assign((wanted) => load(resolve(wanted)), { resolve });
    code(module.exports, own, module, path, dirname(path));
    return module.exports;
  };
  return load(fromProject.resolve(name));
};

function compile(filename) {
  const parameters = ["exports", "require", "module", "__filename", "__dirname"];
  const { resolve } = createRequire(filename);
  const paths = {};
  return {
    code: compileFunction(readFileSync(filename, "utf8"), parameters, { filename }),
    resolve: (wanted) => (paths[wanted] ??= resolve(wanted)),
  };
}
