<script setup>
const { data: article } = await useFetch(`/api/articles/${useRoute().params.slug}`);
</script>

<template>
  <div>
    <h1>{{ article.title }}</h1>
    <img v-if="article.image" :src="article.image" width="240" height="80" alt="" />
    <p>{{ article.text }}</p>
    <ArticleList :links="article.related" />
  </div>
</template>
