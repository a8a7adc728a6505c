<script setup>
const { data: featured } = await useFetch("/api/featured");
</script>

<template>
  <div><h1>Garden</h1><ArticleList :links="featured" /></div>
</template>
