<template><h1>About</h1></template>
